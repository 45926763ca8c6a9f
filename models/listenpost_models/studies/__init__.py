"""The studies of Dubus et al. 2024: what each annotator, a larger panel, and soft labels are worth."""
