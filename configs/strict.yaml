# For speech synthesis, where a label must say all that its clip says and no more: how2 run -c strict VIDEOS
segment:
  max_seconds: 15
align:
  min_score: 0.8
  min_machine_score: 0.8
  min_confidence: 0.8
  max_unheard: 0
  max_untranscribed: 0
  max_pause: 1
  min_duration: 1
  max_duration: 20
  keep_incomplete: false
