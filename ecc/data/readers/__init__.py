"""Readers that turn files, frames and arrays into cells or pixels."""
