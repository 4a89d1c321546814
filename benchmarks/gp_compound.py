"""Laws that the Feynman table and gp_sciences.py lack.

COMPOUND holds laws of many inputs, which guided the tests of symmetry and separability. FRESH was
written down before any run, and guided nothing.
"""


def _over(names, low=1, high=5, **others):
    return dict.fromkeys(names.split(), (low, high)) | others


COMPOUND = [
    ("orbit", "d*(1 - e**2)/(1 + e*cos(a - b))", _over("d a b", 1, 4, e=(0.1, 0.8))),
    ("radial speed", "sqrt(2/m*(E - U - L**2/(2*m*r**2)))", _over("m U L r", 1, 3, E=(8, 12))),
    ("inspiral", "6.4*G**4*(m*n)**2*(m + n)/(c**5*r**5)", _over("G m n c r")),
    ("Compton", "E/(1 + E/(m*c**2)*(1 - cos(a)))", _over("E m c a", 1, 3)),
    ("grating", "I*(sin(a/2)*sin(n*d/2)/(a/2*sin(d/2)))**2", _over("I a d", 1, 3, n=(1, 2))),
    ("charge", "sqrt((p - q*A)**2*c**2 + m**2*c**4) + q*V", _over("p q A c m V")),
    ("image", "q/(4*pi*e*sqrt(r**2 + d**2 - 2*r*d*cos(a)))",
     _over("q e r", 1, 3, d=(4, 6), a=(0, 6))),
    ("Doppler", "w*sqrt(1 - v**2/c**2)/(1 + v/c*cos(a))", _over("w v", 1, 3, c=(4, 9), a=(0, 6))),
    ("circuit", "V/sqrt((R + r)**2 + (w*L - 1/(w*C))**2)", _over("V R r w L C", 0.5, 2)),
    ("plume", "Q/(u*s*t)*exp(-(y - b)**2/(2*s**2) - (z - h)**2/(2*t**2))",
     _over("Q u s t y b z h", 1, 3)),
    ("exchanger", "U*A*(a - b)/log(a/b)", _over("U A", a=(30, 90), b=(5, 25))),
    ("two sites", "a*S/(K + S) + b*P**2/(M**2 + P**2)", _over("a S K b P M")),
    ("growth", "S/(0.8 + S)*N/(2.3 + N)*exp(-(T - 3)**2/2.6)*I*exp(-I/1.9)",
     _over("S N T I", 0.5, 5)),
    ("Morse", "D*(1 - exp(-a*(r - s)))**2", _over("D", a=(0.5, 1.5), r=(1, 4), s=(1, 2))),
    ("ring-down", "A*exp(-t/s)*cos(2*(a - b)) + log(1 + p*q)", _over("A t s a b p q", 1, 3)),
    ("dipoles", "q/sqrt((x - a)**2 + (y - b)**2 + (z - c)**2 + 1)", _over("q x a y b z c", 1, 4)),
]  # fmt: skip

FRESH = [
    ("Magnus", "6.1094*exp(17.625*T/(T + 243.04))", {"T": (-30, 45)}),
    ("Manning", "(b*h/(b + 2*h))**(2/3)*sqrt(S)/n",
     {"b": (1, 20), "h": (0.2, 5), "S": (1e-4, 0.02), "n": (0.01, 0.06)}),
    ("Lennard-Jones", "0.996*((3.4/r)**12 - (3.4/r)**6)", {"r": (3.1, 8)}),
    ("Redlich-Kwong", "0.08314*T/(V - 0.0297) - 64.6/(sqrt(T)*V*(V + 0.0297))",
     {"T": (320, 700), "V": (0.15, 5)}),
    ("Carreau", "0.0035 + 0.0525*(1 + (3.313*g)**2)**(-0.3216)", {"g": (0.01, 1000)}),
    ("WLF", "-17.44*(T - G)/(51.6 + T - G)", {"T": (380, 470), "G": (330, 375)}),
    ("Ramberg", "s/210000 + 0.002*(s/y)**7.3", {"s": (50, 450), "y": (250, 500)}),
    ("wind chill", "13.12 + 0.6215*T - 11.37*v**0.16 + 0.3965*T*v**0.16",
     {"T": (-40, 10), "v": (5, 80)}),
    ("Cockcroft", "(140 - age)*W/(72*c)", {"age": (18, 90), "W": (40, 120), "c": (0.5, 4)}),
    ("Ricker", "N*exp(r*(1 - N/K))", {"N": (1, 300), "r": (0.2, 2.5), "K": (80, 250)}),
    ("Holling", "0.63*N**2*P/(1 + 0.094*N**2)", {"N": (0.2, 30), "P": (1, 10)}),
    ("Weibull", "1 - exp(-(t/s)**1.7)", {"t": (1, 100), "s": (30, 90)}),
    ("Tsiolkovsky", "9.807*I*log(1 + f/m) - 9.807*t",
     {"I": (250, 450), "f": (10, 90), "m": (2, 15), "t": (30, 200)}),
    ("barometric", "101325*(1 - 2.2558e-5*h)**5.2559", {"h": (0, 11000)}),
    ("Sellmeier", "sqrt(1 + 1.0396*w**2/(w**2 - 0.006))", {"w": (0.3, 2)}),
    ("Butler-Volmer", "j*(exp(14.8*e) - exp(-24.1*e))", {"j": (0.1, 5), "e": (-0.15, 0.2)}),
    ("fin", "tanh(L*sqrt(2*h/(k*t)))/(L*sqrt(2*h/(k*t)))",
     {"L": (0.01, 0.1), "h": (10, 200), "k": (15, 200), "t": (1e-3, 5e-3)}),
    ("wall", "A*(a - b)/(1/h + d/k + 0.04)",
     {"A": (1, 30), "a": (15, 25), "b": (-15, 10), "h": (3, 12), "d": (0.05, 0.4), "k": (0.2, 2)}),
    ("resonance", "1/sqrt((1 - (w/n)**2)**2 + (2*z*w/n)**2)",
     {"w": (1, 20), "n": (5, 15), "z": (0.1, 0.7)}),
    ("annuity", "P*r/(1 - (1 + r)**(-n))", {"P": (1e3, 9e4), "r": (0.01, 0.15), "n": (2, 30)}),
]  # fmt: skip
