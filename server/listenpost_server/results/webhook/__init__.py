"""Telling another program of the first confirmed detection at a site."""
