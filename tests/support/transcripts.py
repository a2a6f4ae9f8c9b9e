"""One fictional interview, in the transcript formats that tools write."""

from tests.support.corpora import TEXTS

TURNS = [("Therapist", "How was it?"), ("Client", TEXTS[0]), ("Therapist", "And then?"), ("Client", TEXTS[1])]
CLIENT_TEXT = f"{TEXTS[0]}\n{TEXTS[1]}"


def format_turns(template, turns=TURNS):
    """Fill in `template` once per turn. Its fields are `n` (the turn's number), `speaker` and `text`."""
    return "".join(template.format(n=n, speaker=speaker, text=text) for n, (speaker, text) in enumerate(turns, 1))


TRANSCRIPTS = {
    "zoom.vtt": "WEBVTT\n\n" + format_turns("{n}\n00:00:0{n}.000 --> 00:00:0{n}.900\n{speaker}: {text}\n\n"),
    "teams.vtt": "WEBVTT\n\nNOTE made up\n\n"
    + format_turns("00:0{n}.000 --> 00:0{n}.900\n<v {speaker}>{text}</v>\n\n"),
    "film.srt": format_turns("{n}\r\n00:00:0{n},000 --> 00:00:0{n},900\r\n{speaker}: <i>{text}</i>\r\n\r\n"),
    "plain.txt": format_turns("{speaker}: {text}\n"),
    "headed.txt": "Interview 4\nDate: 3 May\n\n" + format_turns("{speaker}:\t{text}\n\n"),
    "timed.txt": format_turns("[00:00:0{n}] {speaker}: {text}\n"),
    "timed after.txt": format_turns("{speaker} (00:0{n}): {text} #00:00:0{n}-5#\n"),
    "otter.txt": format_turns("{speaker}  0:0{n}\n{text}\n\n"),
    "word.txt": format_turns("00:00:0{n} {speaker}\n{text}\n"),
    "bold.md": format_turns("**{speaker}:** {text}\n\n"),
    "one line.txt": format_turns("{speaker}: {text} "),
    "brackets.txt": format_turns("[{speaker}] {text}\n"),
}
