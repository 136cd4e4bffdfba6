"""The figures of a function and of its loops: occupancy, pressure, instruction mix and cycles."""
