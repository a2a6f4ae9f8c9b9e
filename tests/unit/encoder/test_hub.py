from hyperpersona_dgl.encoder.hub import select_tokenizer_files, select_weight_files


def test_select_weight_files_sharded():
    shards = ["pytorch_model.bin.index.json", "pytorch_model-00001-of-00002.bin", "pytorch_model-00002-of-00002.bin"]
    assert select_weight_files(["tf_model.h5", *shards]) == shards


def test_select_tokenizer_files_puts_settings_first():
    filenames = ["README.md", "tokenizer.json", "tokenizer_config.json"]
    assert select_tokenizer_files(filenames) == ["tokenizer_config.json", "tokenizer.json"]
