"""Find and track faces, tell which one speaks, and crop its mouth. No face is identified."""
