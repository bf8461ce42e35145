migration "github-role-team" {
  revision = 2
  summary  = "The configuration has github_organization_role_team, and the state the deprecated type"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  symptom  = "The plan takes an organization role from a team, and gives it back"
  errors   = ["Move Resource State Not Supported"]
  links    = ["https://github.com/integrations/terraform-provider-github/blob/main/github/resource_github_organization_role_team.go"]

  why = <<-EOT
    From github 6.7.0 on, github_organization_role_team replaces github_organization_role_team_assignment. The provider
    refuses a `moved` block, and the new type has the two parts of its id the other way round. The patch changes the
    type, and makes the id from the role and the team.
  EOT

  caution = "With another role or team, the configuration means another assignment, and there is no finding."

  proven = <<-EOT
    It rests on the provider's source, and no real provider has run it. It is suspected until `doctor` or --verify
    proves it in your directory.
  EOT

  next = "Run `terraform plan`: it should neither destroy nor create the assignment."

  needs "configuration" {}

  match {
    providers = ["integrations/github", "hashicorp/github"]
    types     = ["github_organization_role_team_assignment"]
    when      = can(tonumber(coalesce(self.role_id))) && can(coalesce(self.team_slug))
  }

  retype {
    to             = "github_organization_role_team"
    same           = { role_id = self.role_id, team_slug = self.team_slug }
    schema_version = 0
    set            = { id = "${self.role_id}:${self.team_slug}", role_id = tonumber(self.role_id) }
  }

  hold {
    when    = version_in(provider.version, "< 6.7.0")
    because = "github ${provider.version} cannot read it as ${found.type}. Upgrade the provider to 6.7.0 or later first"
  }

  suspect {
    because      = "no real provider has shown this patch to work"
    until_proven = true
  }

  test "the id starts with the role, which becomes a number" {
    verdict         = "suspected"
    config          = "resource \"github_organization_role_team\" \"test\" {\n  role_id = 8132\n  team_slug = \"ops\"\n}"
    resources       = [{}]
    before          = { id = "ops:8132", role_id = "8132", team_slug = "ops" }
    after_resources = [{ type = "github_organization_role_team" }]
    after           = { id = "8132:ops", role_id = 8132, team_slug = "ops" }
  }

  test "an id that was swapped by hand is not swapped back" {
    config          = "resource \"github_organization_role_team\" \"test\" {}"
    resources       = [{}]
    before          = { id = "8132:ops", role_id = "8132", team_slug = "ops" }
    after_resources = [{ type = "github_organization_role_team" }]
    after           = { id = "8132:ops", role_id = 8132, team_slug = "ops" }
  }

  test "another team is another assignment" {
    config    = "resource \"github_organization_role_team\" \"test\" {\n  team_slug = \"dev\"\n}"
    resources = [{}]
    before    = { id = "ops:8132", role_id = "8132", team_slug = "ops" }
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "suspected"
    provider_version = "6.6.0"
    config           = "resource \"github_organization_role_team\" \"test\" {}"
    resources        = [{}]
    before           = { id = "ops:8132", role_id = "8132", team_slug = "ops" }
  }
}
