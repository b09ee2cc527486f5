from certification.models.contracts import BatchState, Contract, EngineState, Status, Study
from certification.models.evidence import Certificate, Draw, Look, Tier

__all__ = ["BatchState", "Certificate", "Contract", "Draw", "EngineState", "Look", "Status", "Study", "Tier"]
