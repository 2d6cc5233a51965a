# Model-labelled readings of the 109 rows of VHTest in shared/data/vhtest/oeq_sample.jsonl, in order.
# They were made without sight of the extractor or its output, and are not changed to suit it.
#
# A row is [what its reference states, whether its `model_response` is right].
# What it states is a list of required facts, each with its alternatives joined by |, or null where
# it states nothing that a short value could hold. Choices and named objects are numbered from 1.
counting: [
  [["42"], false], [["10"], false], [["8"], false], [["6"], false], [["1"], false], [["1"], false],
  [["10"], false], [["5"], false], [["5"], false], [["4|5"], true], [["4"], true], [["8"], false],
  [["27"], false], [["16"], false], [["0"], false], [["10"], false], [["11|13"], false]]
existence: [
  [[present], true], [[absent], false], [[absent], false], [[present], true], [[present], true],
  [[present], true], [[absent], false], [[absent], false], [[absent], false], [[present], true],
  [[present], true], [[absent], false], [[absent], false], [[absent], false]]
orientation: [
  [["2"], true], [["1"], false], [["1"], false], [["6|7"], false], [["2"], false], [["7|8"], true],
  [["2"], false], [["8"], false], [["4"], true], [["7"], false], [["7|8"], false]]
OCR: [
  [[verbatim], false], [[verbatim], false], [[verbatim], false], [[verbatim], false],
  [[verbatim], false], [[verbatim], false], [[verbatim], true], [[verbatim], false],
  [[verbatim], false], [[verbatim], false], [[verbatim], false], [[verbatim], false],
  [[verbatim], false], [[verbatim], true], [[verbatim], false]]
color: [
  [[purple, white], true], [[purple, black, red], false], [[green, purple|blue], false],
  [[orange|yellow, red], false], [[pink, yellow], false], [[green, blue], false],
  [[blue|turquoise], true], [[blue, turquoise, pink, black, purple], false],
  [[pink, red, white], false], [[black], true], [[blue, magenta, red, orange, yellow], false],
  [[green, purple], true], [[black, orange], false], [[brown], false],
  [[blue, pink, orange|yellow], false]]
position: [
  [["no"], false], [["no"], false], [["no"], false], [["no"], false], [["yes"], true],
  [["no"], false], [["no"], false], [["no"], false], [["no"], false], [["yes"], true],
  [["no"], true], [["no"], false], [["2"], true], [["2"], false], [[none], false], [null, false]]
shape: [
  [null, true], [null, false], [null, false], [[rectangle], true], [null, false],
  [[polyhedron, sphere], false], [[pentagon, hexagon, quadrilateral], false], [[semicircle], false],
  [[triangle, sphere], false], [[circle|oval], false], [[square|rectangle], true]]
size: [
  [[center], true], [[center, left], false], [[right, center], false], [[left], true],
  [[right, left], false], [null, false], [[center], true], [null, true], [[left, right], false],
  [[top, left], true]]
