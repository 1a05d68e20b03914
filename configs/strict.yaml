# For speech synthesis: one voice, clean and wide-band, saying just what its label says. how2 run -c strict VIDEOS
segment:
  max_seconds: 15
align:
  min_score: 0.8
  min_machine_score: 0.8
  min_confidence: 0.8
  max_unheard: 0
  # Less than this is a breath or the tail of a word.
  max_untranscribed: 0.15
  max_pause: 1
  min_duration: 1
  max_duration: 20
quality:
  enabled: true
crosstalk:
  enabled: true
assemble:
  require: dnsmos_background >= 3.3 and bandwidth >= 7000 and treble > -33 and clipping < 0.002 and crosstalk < 0.2
