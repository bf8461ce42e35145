migration "google-identity-platform-config" {
  revision = 2
  summary  = "The configuration has google_identity_platform_config, and the state the type that it replaced"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  errors   = ["no schema available for … while reading state", "Move Resource State Not Supported"]
  links    = ["https://github.com/hashicorp/terraform-provider-google/blob/main/website/docs/guides/version_6_upgrade.html.markdown"]

  why = <<-EOT
    google 6 drops google_identity_platform_project_default_config. A google_identity_platform_config is the same
    object under another id. The patch changes the type and the id.
  EOT

  caution = <<-EOT
    If the state has the new type already, the old entry is a second record of the same object. It is not patched:
    forget it with `tfstate-fix rm`.
  EOT

  proven = <<-EOT
    It rests on the provider's source, and no real provider has run it. It is suspected until `doctor` or --verify
    proves it in your directory.
  EOT

  next = "Run `terraform plan`: it should not create the configuration again."

  needs "configuration" {}

  locals {
    project = try(coalesce(self.project), self.id)
  }

  match {
    providers = ["hashicorp/google", "hashicorp/google-beta"]
    types     = ["google_identity_platform_project_default_config"]
  }

  retype {
    to             = "google_identity_platform_config"
    same           = { project = local.project }
    schema_version = 0
    keep           = ["name", "sign_in", "timeouts"]
    set            = { id = "projects/${local.project}/config", project = local.project }
  }

  hold {
    when    = version_in(provider.version, "< 4.84.0")
    because = "google ${provider.version} cannot read it as ${found.type}. Upgrade the provider to 4.84.0 or later first"
  }

  suspect {
    because      = "no real provider has shown this patch to work"
    until_proven = true
  }

  test "the id names the project's configuration" {
    verdict         = "suspected"
    config          = "resource \"google_identity_platform_config\" \"test\" {}"
    resources       = [{}]
    before          = { id = "demo", project = "demo", sign_in = [] }
    after_resources = [{ type = "google_identity_platform_config" }]
    after           = { id = "projects/demo/config", project = "demo", sign_in = [] }
  }

  test "the state has the new type already" {
    verdict   = "suspected"
    config    = "resource \"google_identity_platform_config\" \"test\" {}"
    resources = [{ type = "google_identity_platform_config" }, {}]
    before    = { id = "demo", project = "demo" }
  }

  test "another project has another configuration" {
    config    = "resource \"google_identity_platform_config\" \"test\" {\n  project = \"other\"\n}"
    resources = [{}]
    before    = { id = "demo", project = "demo" }
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "suspected"
    provider_version = "4.83.0"
    config           = "resource \"google_identity_platform_config\" \"test\" {}"
    resources        = [{}]
    before           = { id = "p", project = "p" }
  }
}
