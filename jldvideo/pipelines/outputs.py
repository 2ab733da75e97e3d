class Outputs:
    def __init__(self,*a): pass
    def inspect(self,*a): pass
    def finish(self): pass
