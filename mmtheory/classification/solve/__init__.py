"""The solver. It knows the four parts by their interfaces, and no kind of any of them.

`equations` has (a) to (e), and `jacobian` their slopes. `fit` joins them to a score law, a loss, a
spectrum and a penalty; every other module asks one question of that.
"""
