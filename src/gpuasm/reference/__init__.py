"""The instruction reference: as JSON, on a terminal and as a site; `explain`; and coloured source."""
