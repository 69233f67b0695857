from .service import serve as serve
