"""Thirty textbook laws of chemistry, biology and engineering; and units for the Feynman laws."""

SCIENCES = [
    ("Arrhenius", "2.4e10*exp(-9150/T)", {"T": (280, 600)}),
    ("Antoine", "exp(18.3036 - 3816.44/(T + 227.02))", {"T": (1, 100)}),
    ("Eyring", "2.08e10*T*exp(-H/(8.314*T))", {"T": (270, 400), "H": (4e4, 9e4)}),
    ("Nernst", "E0 - 8.617e-5*T*log(Q)/z",
     {"E0": (0.1, 1.5), "T": (270, 370), "Q": (1e-3, 1e3), "z": (1, 3)}),
    ("van der Waals", "0.08314*T/(V - 0.0427) - 3.64/V**2", {"T": (310, 600), "V": (0.2, 20)}),
    ("Langmuir", "4.7*a/(1 + 0.83*a + 2.9*b)", {"a": (0.01, 10), "b": (0.01, 10)}),
    ("Freundlich", "12.6*c**0.37", {"c": (0.01, 100)}),
    ("Debye-Huckel", "-0.509*z**2*sqrt(I)/(1 + 1.31*sqrt(I))", {"z": (1, 3), "I": (1e-4, 0.5)}),
    ("Henderson", "4.76 + 0.4343*log(base/acid)", {"base": (1e-3, 1), "acid": (1e-3, 1)}),
    ("Sutherland", "1.458e-6*T**1.5/(T + 110.4)", {"T": (100, 1900)}),
    ("Michaelis", "37.2*E*S/(0.46 + S)", {"E": (0.1, 2), "S": (0.01, 20)}),
    ("Hill", "p**2.8/(9180 + p**2.8)", {"p": (1, 120)}),
    ("Haldane", "0.72*S/(1.9 + S + S**2/54)", {"S": (0.1, 500)}),
    ("inhibition", "9.3*S/(S + 2.2*(1 + I/0.35))", {"S": (0.1, 50), "I": (0, 3)}),
    ("Kleiber", "70*m**0.75", {"m": (0.02, 4000)}),
    ("Du Bois", "0.007184*W**0.425*H**0.725", {"W": (3, 140), "H": (50, 205)}),
    ("logistic", "665/(1 + 71*exp(-0.547*t))", {"t": (0, 18)}),
    ("Gompertz", "52*exp(-4.3*exp(-0.21*t))", {"t": (0, 30)}),
    ("Bertalanffy", "88*(1 - exp(-0.23*(t + 0.6)))", {"t": (0, 20)}),
    ("Bateman", "1.7*D*(exp(-0.12*t) - exp(-1.4*t))", {"D": (10, 500), "t": (0.1, 24)}),
    ("Dittus", "0.023*Re**0.8*Pr**0.4", {"Re": (1e4, 1e6), "Pr": (0.7, 160)}),
    ("Ranz", "2 + 0.6*sqrt(Re)*Pr**(1/3)", {"Re": (1, 1e4), "Pr": (0.6, 400)}),
    ("Hazen", "10.67*L*Q**1.852/(C**1.852*d**4.87)",
     {"L": (10, 5000), "Q": (1e-3, 1), "C": (80, 150), "d": (0.05, 1)}),
    ("Ergun", "150*u*(1 - e)**2/e**3 + 1.75*u**2*(1 - e)/e**3", {"u": (1, 1000), "e": (0.3, 0.7)}),
    ("Schiller", "24/Re*(1 + 0.15*Re**0.687)", {"Re": (0.1, 800)}),
    ("Swamee", "1.325/log(k/3.7 + 5.74/Re**0.9)**2", {"k": (1e-6, 1e-2), "Re": (5e3, 1e8)}),
    ("Hall-Petch", "70.3 + 0.74/sqrt(d)", {"d": (1e-6, 1e-3)}),
    ("diode", "2.5e-9*(exp(6630*V/T) - 1)", {"V": (0.02, 0.6), "T": (250, 400)}),
    ("damped", "3.2*exp(-0.31*t)*cos(4.7*t)", {"t": (0, 10)}),
    ("radiation", "5.67e-8*A*((T + 273.15)**4 - 7.385e9)", {"A": (0.1, 10), "T": (50, 900)}),
]  # fmt: skip

_BY_UNIT = {
    "": "theta theta1 theta2 sigma n gamma alpha beta delta chi g_ mu n_0",
    "m": "x x1 x2 x3 y y1 y2 y3 z z1 z2 r r1 r2 d d1 d2 lambd",
    "kg": "m m_0 m1 m2", "s": "t", "m/s": "v u w c", "m/s**2": "g a", "1/s": "omega omega_0",
    "C": "q q1 q2", "F/m": "epsilon", "V/m": "Ef", "T": "B Bx By Bz", "N": "F Nn", "J": "U E_n",
    "N/m": "k_spring", "N*m**2/kg**2": "G", "F": "C", "1/m": "k", "J*s": "h Jz", "Pa": "pr Y",
    "W": "Pwr", "m**3": "V V1 V2", "K": "T T1 T2", "J/K": "kb", "V": "Volt", "s/kg": "mu_drift mob",
    "m**2": "A", "kg/m**3": "rho", "W/m/K": "kappa", "C*m": "p_d", "C/m**2": "sigma_den",
    "1/m**3": "n_rho", "C/m**3": "rho_c_0", "J/T": "mom", "A": "I I_0", "kg*m/s": "p",
    "W/m**2": "I1 I2 Int_0", "A/m": "H M", "T*m": "A_vec",
}  # fmt: skip
FEYNMAN_UNITS = {name: unit for unit, names in _BY_UNIT.items() for name in names.split()}
OTHER_UNITS = {
    "II.36.38": {"H": "T"},
    "II.11.27": {"n": "1/m**3", "alpha": "m**3"}, "II.11.28": {"n": "1/m**3", "alpha": "m**3"},
}  # fmt: skip
"""Where a name has another meaning in one law."""
