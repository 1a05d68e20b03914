# The paper's sizes and recipe. Any other config changes only the settings that it names.
# A task's own section wins over the settings above it.

width: 320              # of every layer and embedding
vocabulary: 5000        # pieces or words per side, at most; one more entry pads
target_language: pt     # what mt and stt translate into
truncate: null          # read only this many pieces or words of a text
train_split: train      # as --train-split
machine_text: false     # as --machine-text

learning_rate: 0.0004
clip_norm: 1.0
halve_after: 2          # epochs without gain
stop_after: 10
epochs: 100             # at most
loss_is_gain: false     # whether a new lowest validation loss counts as gain, as a new best score does
freeze: false           # whether visual adaptation trains only its own layer

validation_beam: 5
beam: 10
max_output: 150         # pieces or words; longer summaries are also cut to this in training

save_seconds: 600       # between checkpoints within an epoch

asr: &speech
  layers: 6
  dropout: 0.4
  batch: 48
  skip_over: 3000       # frames; longer examples are left out of training
stt: *speech

mt:
  layers: 2
  dropout: 0.3
  batch: 96
  skip_over: 120        # pieces

# The authors published no config for summaries. This is their MT model, with limits chosen here.
sum:
  layers: 2
  dropout: 0.3
  batch: 32
  skip_over: null
  vocabulary: 20000
  truncate: 800
