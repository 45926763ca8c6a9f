"""Tasks for people, and the labels that they give."""
