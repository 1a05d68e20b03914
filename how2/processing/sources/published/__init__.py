"""The recipe that `how2 export recipe` writes for any corpus, and rebuilding a corpus from one."""
