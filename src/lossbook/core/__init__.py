"""What every part needs: the cache, files, errors, kinds of value, devices and threads."""
