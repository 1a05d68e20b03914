# The official How2 release, as published at github.com/srvk/how2-dataset under CC BY-SA 4.0.
commit: 59c8a7523660514a1a55349c2e4f54ffa9ca3953
release_url: https://raw.githubusercontent.com/srvk/how2-dataset/59c8a7523660514a1a55349c2e4f54ffa9ca3953/reproduce/300h
video_url: https://www.youtube.com/watch?v={id}
archive_url: ytarchive:{id}

# Table 1 of Sanabria et al. (2018). The release calls the test split dev5, and never included held.
table_1:
  300h:
    train: {videos: 13168, hours: 298.2, sentences: 184949}
    val: {videos: 150, hours: 3.2, sentences: 2022}
    dev5: {videos: 175, hours: 3.7, sentences: 2305}
    held: {videos: 169, hours: 3.0, sentences: 2021}
  2000h:
    train: {videos: 73993, hours: 1766.6}
    val: {videos: 2965, hours: 71.3}
    dev5: {videos: 2156, hours: 51.7}

# The files below release_url that how2 reads, each with its SHA-1 or, after "git:", its git blob id.
# The two tables without one are checked entry by entry, against the keys in the archives.
# eval/ lies at the repository's root instead.
files:
  eval/asr/dev5.filtered.en: 3944008f681848e3a68832d28be33e3d1d21c489
  translations.pt.bz2: git:f32cdabe7a4871f7c4885ba0f121b5d25928cb43
  sha1/vtt: daeaa46f4497b21ee5b3bc72a3895e5ee17df634
  data/val/segments: 2e3f2e4b8867b29bda9937f23c4e726960952c38
  data/val/offsets.bin.bz2: be520dc32c59b66a83e238bd87c32d4566731c26
  data/val/feats.scp: acd319064e561653d8fc7492a0421fe8aebb47db
  data/val/cmvn.scp: b8c39f2aeb66a5e5df9df044b3e71b9b0957de33
  data/dev5/segments: d649fac0f0be10ffab8d010fefc11ff857540fbd
  data/dev5/offsets.bin.bz2: c09234149961747ef262550a78a4d4abf4e7b068
  data/dev5/feats.scp: 28ba80f255461ae26f8da5d3823c3554a6bfc984
  data/dev5/cmvn.scp: 80907ec6d22f3e59a2254eacfca08e81b422ce9c
  data/train/offsets.bin.bz2: e76da790386b0b7134e924639060c9ff93b2b070
  data/train/segments: 526bbd9c96e880af1fc22abc504f147b22db89b6
  data/train/feats.scp: null
  data/train/cmvn.scp: null

# The SHA-1s of the finished corpus's text files.
rebuilt:
  data/dev5/id: d8241d54d46d5737cbcc1fa9134f5e4865a0f779
  data/dev5/segments: d649fac0f0be10ffab8d010fefc11ff857540fbd
  data/dev5/text.en: dd0c0a71e90480a35e51ecc22d9c46d9e35928d5
  data/dev5/text.id.en: aa294e17b88f0f165c9beba37530737bf8d6420a
  data/dev5/text.id.pt: 07ed71220d83bebf8f6ab513f294593c4bbaf67c
  data/dev5/text.pt: 7b33042ef2d58447c3ee3aae88292ad4e8119a56
  data/train/id: 8603ee4730f0536494eb9d678f7411e86eaed86a
  data/train/segments: 526bbd9c96e880af1fc22abc504f147b22db89b6
  data/train/text.en: cb88960efcf0b1dc9a94b91540165fca2ab84dee
  data/train/text.id.en: 2d4f56cabb39a4e2c370e6907614341f74543d98
  data/train/text.id.pt: 7c84a769f7e2f318d91c02e225a127a8efe3c4b2
  data/train/text.pt: 93b7db71ad51183f40503b74dc59223f38fb6f29
  data/val/id: ba032ff93208c5c24cccb5d021f68ac960f65c80
  data/val/segments: 2e3f2e4b8867b29bda9937f23c4e726960952c38
  data/val/text.en: ce0f34ba32aea4aea8bbd91018d642b789bf669f
  data/val/text.id.en: d1f76ac677dac4f84aeb571f2d21d3c71cc1f74e
  data/val/text.id.pt: 410aae8813112445020315ba51510ff36459e578
  data/val/text.pt: 119d9906a5ecc476393a2951fae1490726c395c3

# The SHA-1s of the official speech features.
archives:
  cmvn_all_181506.ark: 1aba4d267a184906da6db9f0366586cc9cb9730a
  raw_fbank_pitch_all_181506.1.ark: 52f029ffd80906573c5b6efb25f10081e8c0d8c2
  raw_fbank_pitch_all_181506.2.ark: bd133f24a4e02e9052a680fa756424aacf2ed9f0
  raw_fbank_pitch_all_181506.3.ark: d2f83840057d5d19910777ef28fd0f05f28f2858
  raw_fbank_pitch_all_181506.4.ark: 3bf80c318ed65df750cd08bbbdc47272c80ccb3b
  raw_fbank_pitch_all_181506.5.ark: 8fb94ef46147c20455fc216a0375cd31e656898f
  raw_fbank_pitch_all_181506.6.ark: afc0ed1d0043de4c5fa2321751de548eb74f42fe
  raw_fbank_pitch_all_181506.7.ark: 6a2e0fd122cdc577dc821e8a49186ea309051945
  raw_fbank_pitch_all_181506.8.ark: 1a43ff0c69d4a688dfd1a1e311f889e38346fb87
  raw_fbank_pitch_all_181506.9.ark: d4fd08a82a4c2352f5caa9f3cd4ccf786503417b
  raw_fbank_pitch_all_181506.10.ark: 230875c46430ed60eea70ced8d507346d07fe3c7
