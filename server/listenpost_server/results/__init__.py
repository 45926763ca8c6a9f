"""What was heard: recordings, runs, effort, detections and clips."""
