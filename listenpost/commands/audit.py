import typer

app = typer.Typer(help="Weighted samples.", no_args_is_help=True)
