"""The toolkit matrix that noxfile.py runs. `probes` holds what runs inside a cell's environment."""
