"""Not in the paper: how Whisper (Radford et al. 2022) turns a spectrogram into the encoder's input."""

from torch import Tensor, nn

from dragoman.architecture import FRAMES_PER_POSITION, TAPS


class ConvolutionalFront(nn.Module):
    """It takes the place of the source's embeddings."""

    def __init__(self, mel_bins: int, d_model: int, activation: nn.Module) -> None:
        super().__init__()
        self.first = nn.Conv1d(mel_bins, d_model, TAPS, padding=1)
        self.second = nn.Conv1d(d_model, d_model, TAPS, stride=FRAMES_PER_POSITION, padding=1)
        self.activation = activation

    def forward(self, features: Tensor) -> Tensor:
        """`[batch, mel_bins, frames]` to `[batch, frames / 2, d_model]`."""
        return self.activation(self.second(self.activation(self.first(features)))).mT
