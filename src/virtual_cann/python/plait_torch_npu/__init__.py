def before_import(): pass
def after_import(): pass
