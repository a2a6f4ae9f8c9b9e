"""Run the command line with `python -m hyperpersona_dgl.cli`."""

from hyperpersona_dgl.cli import main

if __name__ == "__main__":
    main()
