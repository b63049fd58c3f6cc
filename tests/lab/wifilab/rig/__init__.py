"""The equipment inside the guest: radios, access points, clients and the wired side."""
