"""The paper's way to translate a corpus: machine drafts, post-edited by a crowd, checked by planted words."""
