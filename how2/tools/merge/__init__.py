"""Finished work folders, joined into a new one."""
