from .auditing import Audit as Audit
from .auditing import Finding as Finding
from .auditing import audit as audit
from .building import tables as tables
from .document import Appendix as Appendix
from .library import Entry as Entry
from .library import catalog as catalog
from .library import copy as copy
