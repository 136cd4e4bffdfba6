"""The cubin format, and lifting a cubin into the program model."""
