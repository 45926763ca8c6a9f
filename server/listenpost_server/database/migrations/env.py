from typing import Any, Literal

from alembic import context

from listenpost_server.database.base import UtcTime
from listenpost_server.database.schema import METADATA


def _render(kind: str, item: Any, _: object) -> str | Literal[False]:
    # Migrations name only SQLAlchemy's own types, so that they outlive changes to ours.
    return "sa.DateTime()" if kind == "type" and isinstance(item, UtcTime) else False


context.configure(
    context.config.attributes["connection"],
    target_metadata=METADATA,
    render_as_batch=True,
    render_item=_render,
)
context.run_migrations()
