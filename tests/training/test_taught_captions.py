import torch

from edgekit.core.settings import CompressSettings
from edgekit.tasks.captioning.data import read_caption_splits
from edgekit.tasks.captioning.network import Decoder, Lstm
from edgekit.tasks.captioning.training import TAUGHT_SHARE, DecoderTrainer
from edgekit.tasks.captioning.vocabulary import Vocabulary
from edgekit.tasks.captioning.words import END
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware


def test_a_teachers_captions_stand_in_for_some_of_their_own_images(caption_data, tmp_path):
    torch.manual_seed(0)
    splits = read_caption_splits(caption_data)
    vocabulary, count = Vocabulary(splits.train.captions()), len(splits.train.images)
    features = {"train": torch.arange(float(count))[:, None, None].expand(-1, 2, 4)}
    parts = splits, vocabulary, Hardware(torch.device("cpu"), False), Checkpoints(tmp_path / "c", {}, False)
    trainer = DecoderTrainer(*parts, CompressSettings(batch_size=2), features)
    decoder = Decoder(Lstm(), len(vocabulary.words), 4, 8)
    assert [caption[-1] for caption in trainer.captions_by(decoder, 2)] == [END] * count

    # No real caption has one word.
    taught = DecoderTrainer(*parts, trainer.settings, features, taught=[[number + 1, END] for number in range(count)])
    batches = [batch for epoch in range(10) for batch in taught.batches(decoder, None, epoch)]
    images, words, lengths = (
        torch.cat(part) for part in zip(*((of[:, 0, 0], text[:, 0], n) for of, text, n in batches), strict=True)
    )
    assert abs((lengths == 2).float().mean() - TAUGHT_SHARE) < 0.06
    assert torch.equal(words[lengths == 2], images[lengths == 2].long() + 1)
