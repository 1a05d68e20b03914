"""Where videos come from: files on disk, sites that yt-dlp knows, and the official release."""
