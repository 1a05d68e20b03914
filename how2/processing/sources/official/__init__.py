"""The official How2, pieced together from its release and from copies."""
