"""A module for each command. The function in it is the command, without the parsing and printing."""
