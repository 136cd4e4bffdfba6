"""The code object format, and lifting a code object into the program model."""
