"""The description of the static data, which lets a pickle carry it to another process."""
