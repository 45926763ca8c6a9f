"""Reports and studies as HTML files that hold all they need, and run nothing."""

# What a server should allow such a page. The page asks the same of a browser that opens it from a disk.
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
