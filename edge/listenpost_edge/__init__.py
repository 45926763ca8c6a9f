"""All that runs on a device: recorder files, the pipeline, `scan` and the agent."""
