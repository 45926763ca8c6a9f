"""One detector over a whole archive: resumable, on many cores or machines, with the same results."""
