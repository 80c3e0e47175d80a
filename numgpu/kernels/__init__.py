"""The work on one element of raw arrays, written once; each back end supplies the loop around it."""
