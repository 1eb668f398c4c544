"""The solver. It knows no model, and uses the four parts through their interfaces.

`equations` has (a) to (e), and `jacobian` their slopes. `fit` joins them to a score law, a loss, a
spectrum and a penalty; every other module asks one question of that.
"""
