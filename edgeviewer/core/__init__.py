"""Types, geometry, errors and file access that every other package shares."""

VERSION = "0.2.0"
