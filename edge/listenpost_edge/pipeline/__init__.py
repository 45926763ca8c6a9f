"""From samples to scores and detections. `scan`, the agent and training all use this one pipeline."""
