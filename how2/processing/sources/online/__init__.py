"""Listing and downloading videos. yt-dlp takes half a second to load, so it is imported only once needed."""
