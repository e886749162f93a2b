"""C for front ends, for layers along time, and for taking a signal one reading at a time."""
