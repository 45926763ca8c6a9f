"""What all pages share: the application, templates and static files."""
