"""Small runs of every kind of training, which can be stopped partway."""

from parsegym.agents import TrainingSettings, train
from parsegym.corpus import read_tagged, read_trees
from parsegym.grammar import induce


class Stop(Exception):
    pass


def stopping_after(calls):
    """A progress function that fails on a call, and a list of those that it got."""
    heard = []

    def progress(*arguments):
        heard.append(arguments)
        if len(heard) == calls:
            raise Stop

    return progress, heard


def trees():
    return list(read_trees("sample:dev"))[:24]


def tagged():
    return list(read_tagged("sample:dev"))[:24]


def grammar(**keywords):
    return induce(trees(), splits=2, jobs=1, **keywords)


def linear(**keywords):
    settings = TrainingSettings(epochs=3)
    return train(trees(), induce(trees()), alpha=0.05, settings=settings, **keywords)


def neural(**keywords):
    settings = TrainingSettings(epochs=2, scorer_epochs=2)
    return train(trees(), induce(trees()), priority="neural", settings=settings, **keywords)


def own_network(**keywords):
    import torch

    class Lengths(torch.nn.Embedding):
        def forward(self, sentences):
            sizes = [torch.tensor([0, *map(len, words)]) for words in sentences]
            return super().forward(torch.nn.utils.rnn.pad_sequence(sizes, batch_first=True))

    torch.manual_seed(0)
    return neural(encoder=Lengths(30, 4), **keywords)


def ppo(**keywords):
    from parsegym.agents.sb3 import train_ppo

    return train_ppo(trees(), induce(trees()), steps=3000, warm=False, **keywords)


def vocrf(**keywords):
    from parsegym.tagging import CRFTagger

    settings = {"budget": 200, "epochs": 4, "features": "basic"}
    return CRFTagger.train(tagged()[:12], dev=tagged()[12:], **settings, **keywords)


def bilstm_crf(**keywords):
    from parsegym.tagging import BiLSTMCRFTagger

    keywords |= {"dev": tagged()[12:], "epochs": 3}
    crf = BiLSTMCRFTagger.train(tagged()[:12], width=4, hidden=4, characters=False, **keywords)
    return crf.train_network(tagged()[:12], "cnn", cross_entropy=1.0, **keywords)
