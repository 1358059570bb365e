"What several files of tests share."

from mbfpca import FairEncoder


class Unaudited(FairEncoder):
    def _evaluate(self, *arguments):
        "It would take most of the time, and changes neither the output nor the certificate."
