"""Stratified samples of frames: drawing them, and what their answers say of a detector."""
