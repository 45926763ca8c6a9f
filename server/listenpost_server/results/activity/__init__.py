"""When a target was heard: by day and by hour, for each hour listened."""
