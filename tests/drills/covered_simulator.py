"""The simulator's process, with a camera that is black while a file exists."""

from pathlib import Path

from autofly_services.simulator import api, server


def serve(cover_path, **settings):
    encode_image = api._image_data

    def encode_covered_image(*arguments):
        pixels, floats = encode_image(*arguments)
        return (bytes(len(pixels)) if Path(cover_path).exists() else pixels), floats

    api._image_data = encode_covered_image
    return server.serve(**settings)
