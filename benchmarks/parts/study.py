"""What is done to a whole study: export, backup, restore and retention."""

from benchmarks.parts.serving import copy_study
from benchmarks.parts.steps import command
from listenpost_server.operations.retention import remove_old_clips
from listenpost_server.settings import Settings
from listenpost_server.study import Study


def run(bench):
    detections, data, backups = copy_study(bench), bench.folder / "study", bench.folder / "backups"
    commands = {
        "`export detections`": ("export", "detections", "-o", bench.folder / "it.csv", "--data", data),
        "`export histories`": (
            "export",
            "histories",
            "--target",
            "owl",
            "-o",
            bench.folder / "it.csv",
            "--data",
            data,
        ),
        "`backup`": ("backup", backups, "--data", data),
        "`restore`": ("restore", backups, "--data", bench.folder / "restored"),
    }
    for work, arguments in commands.items():
        with bench.step(work, "command", detections, "detections"):
            command(*arguments)
    study = Study(Settings(data=data, keep_clips_days=30))
    with bench.step("Retention of a clip for every 10 detections", "chore", detections, "detections"):
        remove_old_clips(study)
    study.engine.dispose()
