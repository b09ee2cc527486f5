from projects import features


class SiteConfig(features.FeatureApp):
    name = "potato_site"
    default = True
